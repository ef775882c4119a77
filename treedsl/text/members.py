"""Writes a tree of an ensemble at the cost of the columns that it uses, not of the whole header."""

from treedsl.data.schema import Feature, Schema
from treedsl.data.values import Kind, Value
from treedsl.kernels.arrays import Floats
from treedsl.model.writer import Column, Writer, settle_levels


class MemberWriter(Writer):
    def __init__(self, schema: Schema) -> None:
        super().__init__(())
        self.schema = schema

    def column(self, name: str, example: Value | None = None) -> Column:
        if name not in self.columns:
            place, features = self.schema.places.get(name), self.schema.features
            declared = features if place is None else [features[place]]
            self.columns[name] = Writer(declared).column(name, example)  # Refuses an unknown name.
            self.columns[name].number = self.schema.places[name]
        return self.columns[name]

    def finish(self, by_position: bool) -> tuple[Schema, Floats]:
        steps = self.steps()
        categories = [column for column in self.columns.values() if column.kind is Kind.CATEGORY]
        if not categories:
            return self.schema, steps
        features = list(self.schema.features)
        for column in categories:
            features[column.number] = Feature(column.name, column.kind, column.codes)
        return settle_levels(Schema(tuple(features), by_position), steps), steps
