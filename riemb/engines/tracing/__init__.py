"""Turns a PyTorch function and its gradient into arithmetic on single numbers."""
