"""The rule packs that come with dqlab. They are found by entry point, as any other pack is."""
