"""Each kind of model, behind one interface. Start with `target`, which lists the kinds."""
