"""The ``policylab`` command."""

from policylab.cli.app import main

__all__ = ["main"]
