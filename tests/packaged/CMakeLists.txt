# Other people's software, as Debian packages it.
