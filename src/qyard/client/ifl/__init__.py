"""The parts of `pbs_ifl`: PBS's C interface as its Python binding presents it."""
