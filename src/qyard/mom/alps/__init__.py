"""Cray ALPS, through its BASIL interface. Outside this package it is only an allocator."""
