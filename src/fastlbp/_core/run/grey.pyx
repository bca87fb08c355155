"""Turn 8-bit colours into grey."""
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport uint8_t, uint32_t

from fastlbp._core.kernels.luma cimport LumaKernel
from fastlbp._core.run.views cimport View, row_of, view_of

import numpy as np

from fastlbp._core.platform.dispatch import luma_kernel


def bytes_to_grey(colours, weights):
    """`colours` is uint8 of shape (rows, columns, 3 or 4), with no gaps in a row."""
    grey = np.empty(colours.shape[:2], np.uint8)
    cdef View source = view_of(colours), target = view_of(grey, PyBUF_WRITABLE)
    cdef LumaKernel kernel = <LumaKernel><size_t>luma_kernel()
    cdef uint32_t[3] factors = weights
    cdef Py_ssize_t y
    with nogil:
        for y in range(source.count):
            kernel(<uint8_t*>source.raster.data + y * source.step, source.width, source.height, factors,
                   <uint8_t*>row_of(&target, y))
    return grey
