"""Bursts and forecasts of counts."""
