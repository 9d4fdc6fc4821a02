"""The numerics. They know nothing of HTTP, wire schemas or how anything is stored.

To read how an agent learns, begin with `algorithms/`, then `td_update.py` and `online.py`.
"""
