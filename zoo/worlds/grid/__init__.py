"""The pixel grid world of Hill et al., Appendix B.4."""
