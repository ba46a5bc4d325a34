"""Mondrian anonymization."""

from pipeline.anonymize.policy import MondrianPolicy, PolicyUnmetError

__all__ = ["MondrianPolicy", "PolicyUnmetError"]
