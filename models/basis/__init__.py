"""Learned representations: what a classifier sees in place of the plain columns."""

from .basis import Basis, BasisName

__all__ = ["Basis", "BasisName"]
