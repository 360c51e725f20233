# Every other recipe starts from this one: its `configure` flags come after these,
# and its other keys replace these.
description: The optimisation of a normal build, with no debug information or optional libraries.
configure:
  - --disable-ssl       # Old trees do not compile against today's OpenSSL.
  - --disable-libcapng
  - --disable-afxdp
cflags: -O2
timeout: 1h
