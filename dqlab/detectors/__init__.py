"""What looks wrong in the data, with the evidence. Every check reads summaries, never rows."""
