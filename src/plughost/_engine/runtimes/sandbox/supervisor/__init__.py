"""What answers the system calls that a filter cannot judge. It runs in the worker's guardian.

All that it reads comes from the plugin, whose other threads can change a path, an address or a
descriptor at any moment. So it has two safe ways to answer, and uses no other:

- Copy the arguments once, judge the copy, and make the call itself with that copy.
- Let the kernel go on with the call, but only where any arguments at all would be safe.
"""
