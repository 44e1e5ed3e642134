"""What the pbs module raises."""


class BadAttributeValueError(ValueError):
    pass


class BadAttributeValueTypeError(BadAttributeValueError, TypeError):
    pass


class BadResourceValueError(ValueError):
    pass


class BadResourceValueTypeError(BadResourceValueError, TypeError):
    pass


class UnsetAttributeNameError(AttributeError):
    pass


class UnsetResourceNameError(AttributeError, KeyError):
    pass


class EventIncompatibleError(AttributeError):
    pass
