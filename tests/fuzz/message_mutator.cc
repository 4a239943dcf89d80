#include "tests/fuzz/message_mutator.h"

#include <google/protobuf/reflection.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <tuple>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace gemmd {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr std::array<int64_t, 20> kIntegers = {0,  0,       1,         1,         2,         3,        5,
                                               17, 31,      32,        33,        64,        128,      129,
                                               -1, 1 << 16, INT32_MAX, 1LL << 40, 1LL << 48, INT64_MAX};
constexpr std::array<double, 10> kReals = {0, 1, -1, 0.5, 127, 1e-40, 3e9, 1e300, INFINITY, NAN};

class FieldMutator {
 public:
  FieldMutator(Message& message, const FieldDescriptor* field, std::minstd_rand& random)
      : message_(message), reflection_(*message.GetReflection()), field_(field), random_(random) {}

  // `others` may give it their values.
  void Mutate(const std::vector<Message*>& others) {
    if (random_() % 8 == 0) return Remove();
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return SetMessage(*Pick(others));
      case FieldDescriptor::CPPTYPE_STRING:
        return Set(Text(others), &Reflection::SetString, &Reflection::AddString);
      case FieldDescriptor::CPPTYPE_ENUM:
        return Set(static_cast<int>(random_() % (field_->enum_type()->value_count() + 1)),
                   &Reflection::SetEnumValue, &Reflection::AddEnumValue);
      case FieldDescriptor::CPPTYPE_BOOL:
        return Set(random_() % 2 == 0, &Reflection::SetBool, &Reflection::AddBool);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Set(Pick(kReals), &Reflection::SetDouble, &Reflection::AddDouble);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return Set<float>(Pick(kReals), &Reflection::SetFloat, &Reflection::AddFloat);
      case FieldDescriptor::CPPTYPE_INT32:
        return Set<int32_t>(Pick(kIntegers), &Reflection::SetInt32, &Reflection::AddInt32);
      case FieldDescriptor::CPPTYPE_UINT32:
        return Set<uint32_t>(random_() % 200, &Reflection::SetUInt32, &Reflection::AddUInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return Set<uint64_t>(Pick(kIntegers), &Reflection::SetUInt64, &Reflection::AddUInt64);
      case FieldDescriptor::CPPTYPE_INT64:
        if (size() > 0 && random_() % 3 != 0) return ReplaceExtent(others);
        return Set(Pick(kIntegers), &Reflection::SetInt64, &Reflection::AddInt64);
    }
  }

 private:
  template <typename T>
  using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, T) const;

  template <typename Choices>
  Choices::value_type Pick(const Choices& choices) {
    return choices[random_() % choices.size()];
  }

  int size() const { return field_->is_repeated() ? reflection_.FieldSize(message_, field_) : 0; }
  int AnyIndex() { return static_cast<int>(random_() % size()); }
  void ShuffleLast() { reflection_.SwapElements(&message_, field_, AnyIndex(), size() - 1); }

  void Remove() {
    if (size() == 0) return reflection_.ClearField(&message_, field_);
    ShuffleLast();
    reflection_.RemoveLast(&message_, field_);
  }

  template <typename T>
  void Set(T value, Setter<T> set, Setter<T> add) {
    if (!field_->is_repeated()) return (reflection_.*set)(&message_, field_, std::move(value));
    (reflection_.*add)(&message_, field_, std::move(value));
    ShuffleLast();
    if (random_() % 2 == 0) reflection_.RemoveLast(&message_, field_);
  }

  // A copy of `other` if it has the field's type; or else the field is only made present.
  void SetMessage(const Message& other) {
    const bool copies = other.GetDescriptor() == field_->message_type();
    const std::string bytes = copies ? other.SerializeAsString() : "";
    Message* target = field_->is_repeated() ? reflection_.AddMessage(&message_, field_)
                                            : reflection_.MutableMessage(&message_, field_);
    if (copies) std::ignore = target->ParseFromString(bytes);
  }

  // From this field of any message of this type, and often changed. A string stays valid UTF-8.
  std::string Text(std::vector<Message*> others) {
    std::erase_if(others, [&](Message* other) { return other->GetDescriptor() != message_.GetDescriptor(); });
    std::string text = field_->is_repeated() ? "" : reflection_.GetString(*Pick(others), field_);
    if (random_() % 3 == 0) return text;
    const size_t old_size = text.size();
    text.resize(old_size + 32);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), old_size, text.size()));
    if (field_->type() == FieldDescriptor::TYPE_BYTES) return text;
    for (char& letter : text) letter &= 0x7f;
    return random_() % 8 == 0 ? text + "ß" : text;
  }

  // Changes a number in every list of integers at once, so that operands' shapes still agree.
  void ReplaceExtent(const std::vector<Message*>& others) {
    const int64_t from = reflection_.GetRepeatedInt64(message_, field_, AnyIndex());
    const int64_t to = Pick(kIntegers);
    for (Message* other : others) {
      const FieldDescriptor* shape = other->GetDescriptor()->FindFieldByName(field_->name());
      if (shape == nullptr) continue;
      const auto extents = other->GetReflection()->GetMutableRepeatedFieldRef<int64_t>(other, shape);
      for (int i = 0; i < extents.size(); ++i) {
        if (extents.Get(i) == from) extents.Set(i, to);
      }
    }
  }

  Message& message_;
  const Reflection& reflection_;
  const FieldDescriptor* field_;
  std::minstd_rand& random_;
};

}  // namespace

std::vector<Message*> MessagesIn(Message& root) {
  std::vector<Message*> messages = {&root};
  for (size_t next = 0; next < messages.size(); ++next) {
    Message* message = messages[next];
    const Reflection& reflection = *message->GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(*message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (field->message_type() == nullptr) continue;
      if (!field->is_repeated()) messages.push_back(reflection.MutableMessage(message, field));
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(*message, field); ++i)
        messages.push_back(reflection.MutableRepeatedMessage(message, field, i));
    }
  }
  return messages;
}

void Mutate(Message& root, std::minstd_rand& random) {
  const std::vector<Message*> messages = MessagesIn(root);
  Message& message = *messages[random() % messages.size()];
  if (const auto& type = *message.GetDescriptor(); type.field_count() > 0)
    FieldMutator(message, type.field(static_cast<int>(random() % type.field_count())), random)
        .Mutate(messages);
}

}  // namespace gemmd
