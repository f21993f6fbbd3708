"""Learned representations: what a classifier sees in place of the plain columns."""

from separatrix.models.basis.basis import Basis

__all__ = ["Basis"]
