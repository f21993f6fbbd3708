"""Learned representations: what a classifier sees in place of the plain columns."""

from separatrix.models.basis.basis import Basis, BasisName

__all__ = ["Basis", "BasisName"]
