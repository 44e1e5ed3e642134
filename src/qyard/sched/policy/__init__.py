"""What a site decides: hours, shares, order, limits and who may preempt whom."""
