"""A site's own rules: waivers, floors, site checks and baselines."""
