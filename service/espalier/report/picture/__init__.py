"""A tree as a picture: `outcome` and `boxes` say what it shows, and `layout` says where."""
