"""A first-person room with physics, after section 3 and Appendix B of Hill et al."""
