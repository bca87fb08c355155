"""Calls every function of version 1."""
from fastlbp cimport capi

import numpy as np


cdef void* address(array):
    return <void*><size_t>array.ctypes.data


def versions():
    return capi.API_VERSION, capi.api_version()


def describe(image, capi.PixelType pixel_type):
    cdef capi.Plan plan = capi.plan_new(8, 1, capi.RIU2)
    (height, width), (down, across), margins = image.shape, image.strides, 2 * capi.plan_margin(plan)
    labels = np.empty((height - margins, width - margins), f"u{capi.plan_label_size(plan)}")
    counts = np.empty(capi.plan_bins(plan))
    statuses = [
        capi.codes(plan, address(image), pixel_type, height, width, down, across, address(labels), labels.strides[0]),
        capi.histogram(plan, address(image), pixel_type, height, width, down, across, <double*>address(counts)),
    ]
    capi.plan_free(plan)
    assert statuses == [capi.OK, capi.OK]
    return labels, counts


def chi2(a, b):
    return capi.chi2(<float*>address(a), <float*>address(b), len(a))
