"""Function profiles and cycle estimates, from a QEMU plugin that counts executed blocks."""
