"""A library that calls fastlbp without the GIL."""
from fastlbp cimport capi

import numpy as np

if capi.api_version() < capi.API_VERSION:
    raise ImportError("texture was built against a newer fastlbp than the one installed")


cdef check(int status):
    if status != capi.OK:
        raise ValueError(f"fastlbp returned status {status}")


cdef class Ring:
    """The riu2 patterns of 8-bit images."""

    cdef capi.Plan plan

    def __cinit__(self, int points, double radius):
        self.plan = capi.plan_new(points, radius, capi.RIU2)
        if not self.plan or capi.plan_label_size(self.plan) != 1:
            raise ValueError(f"points must be from 1 to 254 and radius positive, got {points} and {radius}")

    def __dealloc__(self):
        capi.plan_free(self.plan)

    def codes(self, const unsigned char[:, :] image):
        margins = 2 * capi.plan_margin(self.plan)
        cdef unsigned char[:, ::1] labels = np.empty((image.shape[0] - margins, image.shape[1] - margins), "u1")
        cdef unsigned char* first = &labels[0, 0]
        with nogil:
            status = capi.codes(self.plan, &image[0, 0], capi.UINT8, image.shape[0], image.shape[1],
                                image.strides[0], image.strides[1], first, labels.strides[0])
        check(status)
        return np.asarray(labels)

    def histogram(self, const unsigned char[:, :] image):
        cdef double[::1] counts = np.empty(capi.plan_bins(self.plan))
        with nogil:
            status = capi.histogram(self.plan, &image[0, 0], capi.UINT8, image.shape[0], image.shape[1],
                                    image.strides[0], image.strides[1], &counts[0])
        check(status)
        return np.asarray(counts)


def chi2(const float[::1] a, const float[::1] b):
    if a.shape[0] != b.shape[0]:
        raise ValueError(f"a and b must have one length, got {a.shape[0]} and {b.shape[0]}")
    return capi.chi2(&a[0], &b[0], a.shape[0])
