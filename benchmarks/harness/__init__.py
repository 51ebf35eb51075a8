"""What the suites share.

Import nothing here: a pinned process must set its cores before NumPy starts threads.
"""
