"""How well a log's recommendations, standard errors and estimates can be trusted."""
