"""Network parts: plain torch modules that need no gin file. Import each from its kind's module.

Positional parameters are sizes, which the owner supplies. Keyword-only parameters are settings.
"""
