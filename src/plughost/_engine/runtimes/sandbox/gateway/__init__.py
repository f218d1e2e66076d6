"""A sandbox's way to the network when it has `hosts`, or when the user's proxy has a password.

It runs in the worker's guardian. A client that uses the proxy variables reaches `proxy`. Any other
looks its host up in `dns` and connects as usual. `destinations` decides for both.
"""
