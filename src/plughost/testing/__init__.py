"""Test a plugin in a throwaway host. pytest finds the `load_plugin` fixture by itself."""

from plughost.testing._opening import LoadPlugin, assert_contract, open_plugin

__all__ = ["LoadPlugin", "assert_contract", "open_plugin"]
