"""Uplink and downlink bands from 2.6 GHz alone (Chergui et al., 2018)."""
