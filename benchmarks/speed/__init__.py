"""Speed through every interface, each figure beside a reference from the same run."""
