"""Where a plugin finds the gateway's services.

Nothing listens there, so no other process can use them: the supervisor knows these addresses, and
connects the plugin's socket to the gateway instead.
"""

PROXY = ("127.255.255.254", 3128)
NAME_SERVER = ("127.0.0.1", 53)
"""The one that the C library asks when it cannot read /etc/resolv.conf."""
