"""The cases of the operator matrix: small models of one operator each, with their inputs."""
