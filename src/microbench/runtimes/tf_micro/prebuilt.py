"""The makers who publish tf-micro ready-built for Cortex-M, with the newest sources first."""

from datetime import date

from microbench.board import cores
from microbench.runtimes.libraries.prebuilt import Prebuilt

PREBUILT = (
    Prebuilt(
        name="nxp",
        maker="NXP",
        address="https://github.com/nxp-mcuxpresso/mcuxsdk-middleware-tensorflow",
        revision="a24297280e81070a7c9f0cda92381974bd666760",
        licence="Apache-2.0",
        sources_of=date(2025, 7, 17),
        megabytes=10,
        files=("/lib/cm*/armgcc/*.a", "*.h", "LICENSE*", "COPYING", "/NOTICE", "/SCR.txt"),
        libraries="FOLDER/lib/cm*/armgcc",
        least_core=frozenset({cores.THUMB2, cores.DSP, cores.FPU}),
    ),
    Prebuilt(
        name="openmv",
        maker="OpenMV",
        address="https://github.com/openmv/libtflm",
        revision="73eb1aa07416cad0fd64a8405ca9eb5c4e878e87",
        licence="Apache-2.0 (as include/LICENSE states; the top folder has no licence file)",
        sources_of=date(2024, 9, 18),
        megabytes=15,
        # The builds for an NPU, and the headers of the cores themselves, are of no use here.
        files=("/lib/*.a", "!*-u55-*", "/include/", "!/include/third_party/cmsis/"),
        libraries="FOLDER",
        least_core=frozenset(),
    ),
)
