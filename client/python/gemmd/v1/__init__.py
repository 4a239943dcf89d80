"""The messages and enumerations of the gemmd.v1 API, such as `MatmulRequest`.

They are made from descriptors that are compiled when the package is built. protoc's own Python code would
refuse any protobuf older than itself.
"""

from importlib import resources
from typing import TYPE_CHECKING

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

if TYPE_CHECKING:
    from gemmd.v1.matmul_pb2 import *
    from gemmd.v1.tensor_pb2 import *
else:
    _pool = descriptor_pool.DescriptorPool()  # Its own, so that it cannot clash with a program's stubs.
    _compiled = (resources.files(__name__) / "descriptors.binpb").read_bytes()
    for _proto in descriptor_pb2.FileDescriptorSet.FromString(_compiled).file:
        _file = _pool.AddSerializedFile(_proto.SerializeToString())
        for _name, _message in _file.message_types_by_name.items():
            globals()[_name] = message_factory.GetMessageClass(_message)
        for _name, _enum in _file.enum_types_by_name.items():
            globals()[_name] = EnumTypeWrapper(_enum)
            globals().update((value.name, value.number) for value in _enum.values)
