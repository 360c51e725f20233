"""Turns a commit of the user's repository into programs that the lab can run.

`repository` reads history and never writes to it. `builder` checks a commit out into a work tree
of our own (`worktree`), builds it as a `recipe` says (`autotools`, or the user's command) and
keeps the programs in the `cache`. `resolve` reads the BUILD argument of the commands.
"""
