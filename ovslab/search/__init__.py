"""Searches of a repository's history.

`bisect` is the way in. Under it, `engine` decides what to ask, `locate` picks each probe,
`evidence` gets the answers from the `journal` or else from an `executor`, which builds and
measures, here or on other machines.
"""
