"""A library that calls fastlbp without the GIL."""
from fastlbp cimport capi

import numpy as np

if capi.api_version() < capi.API_VERSION:
    raise ImportError("texture was built against a newer fastlbp than the one installed")


ctypedef fused pixel_t:
    unsigned char
    short
    float


cdef capi.PixelType type_of(const pixel_t* pixels) noexcept nogil:
    return capi.FLOAT32 if pixel_t is float else capi.INT16 if pixel_t is short else capi.UINT8


cdef check(int status):
    if status != capi.OK:
        raise ValueError(f"fastlbp returned status {status}")


cdef class Ring:
    """The riu2 patterns of uint8, int16 or float32 images."""

    cdef capi.Plan plan

    def __cinit__(self, int points, double radius):
        self.plan = capi.plan_new(points, radius, capi.RIU2)
        if not self.plan or capi.plan_label_size(self.plan) != 1:
            raise ValueError(f"points must be from 1 to 254 and radius positive, got {points} and {radius}")

    def __dealloc__(self):
        capi.plan_free(self.plan)

    def codes(self, const pixel_t[:, :] image):
        margins = 2 * capi.plan_margin(self.plan)
        cdef unsigned char[:, ::1] labels = np.empty((image.shape[0] - margins, image.shape[1] - margins), "u1")
        cdef const pixel_t* first = &image[0, 0]
        cdef unsigned char* first_label = &labels[0, 0]
        with nogil:
            status = capi.codes(self.plan, first, type_of(first), image.shape[0], image.shape[1],
                                image.strides[0], image.strides[1], first_label, labels.strides[0])
        check(status)
        return np.asarray(labels)

    def histogram(self, const pixel_t[:, :] image, const unsigned char[:, :] mask=None):
        cdef double[::1] counts = np.empty(capi.plan_bins(self.plan))
        cdef const unsigned char* marks = NULL
        if mask is not None:
            if mask.shape[0] != image.shape[0] or mask.shape[1] != image.shape[1]:
                raise ValueError("mask must have the image's shape")
            marks = &mask[0, 0]
        cdef const pixel_t* first = &image[0, 0]
        with nogil:
            status = capi.masked_histogram(
                self.plan, first, type_of(first), image.shape[0], image.shape[1], image.strides[0], image.strides[1],
                marks, mask.strides[0], mask.strides[1], &counts[0])
        check(status)
        return np.asarray(counts)


def chi2(const float[::1] a, const float[::1] b):
    if a.shape[0] != b.shape[0]:
        raise ValueError(f"a and b must have one length, got {a.shape[0]} and {b.shape[0]}")
    return capi.chi2(&a[0], &b[0], a.shape[0])
