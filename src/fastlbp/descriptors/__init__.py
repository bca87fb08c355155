"""Descriptors, a file for each family. Importing one makes its `kind` known to `parse_descriptor`."""

from fastlbp.descriptors.base import Descriptor
from fastlbp.descriptors.channels import Channels
from fastlbp.descriptors.clbp import CLBP
from fastlbp.descriptors.colour import ColourHistogram
from fastlbp.descriptors.grid import Grid
from fastlbp.descriptors.lbp import LBP, LBPV
from fastlbp.descriptors.lbphf import LBPHF
from fastlbp.descriptors.ltp import LTP
from fastlbp.descriptors.mbp import MBP
from fastlbp.descriptors.mrelbp import MRELBP
from fastlbp.descriptors.multiscale import MultiScaleLBP
from fastlbp.descriptors.pyramid import Pyramid
from fastlbp.descriptors.sums import Sum
from fastlbp.descriptors.text import parse_descriptor
from fastlbp.descriptors.top import TOP
from fastlbp.descriptors.var import LBPVAR, VAR

__all__ = [
    "CLBP", "LBP", "LBPHF", "LBPV", "LBPVAR", "LTP", "MBP", "MRELBP", "TOP", "VAR",
    "Channels", "ColourHistogram", "Descriptor", "Grid", "MultiScaleLBP", "Pyramid", "Sum", "parse_descriptor",
]  # fmt: skip
