"""Estimators made of many trees."""
