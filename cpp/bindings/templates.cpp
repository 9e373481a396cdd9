#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/hash.hpp"
#include "bindings/channel.hpp"
#include "documents/chat_encoder.hpp"
#include "documents/ids_encoder.hpp"
#include "documents/prompt_encoders.hpp"
#include "documents/record_checker.hpp"
#include "tokenloom/text_encoder.hpp"

namespace tokenloom::bindings {
namespace {

using Encoder = Handle<RecordEncoder>;
using Status = RecordOutcome::Status;

RenderedText make_rendered(Status status, const nb::bytes& text,
                           const std::vector<std::array<size_t, 2>>& verbatim,
                           const std::vector<std::array<size_t, 3>>& replies, uint32_t lone_surrogates) {
  RenderedText rendered{status, {text.c_str(), text.size()}, {}, {}, lone_surrogates};
  for (const auto& [begin, end] : verbatim) rendered.verbatim.push_back({begin, end});
  for (const auto& [begin, marker, end] : replies) rendered.replies.push_back({begin, marker, end});
  return rendered;
}

void bind_chat(nb::module_& module) {
  using Host = ChannelHandle<ChatChannel>;
  nb::enum_<Status>(module, "RecordStatus")
      .value("document", Status::kDocument)
      .value("empty", Status::kEmpty)
      .value("held_out", Status::kHeldOut)
      .value("bad", Status::kBad);
  [[maybe_unused]] const nb::class_<RenderedText> rendered(module, "RenderedText");
  module.def("rendered_text", &make_rendered);
  auto classes = bind_channel<ChatChannel>(module, "Chat");
  classes.call.def_prop_ro("records", [](const ChatChannel::Call& call) { return call.request; });
  classes.channel.def("answer", [](Host& self, ChatChannel::Call& call, std::vector<RenderedText> texts) {
    self.shared->answer(call, std::move(texts));
  });
  module.def("chat_encoder", [](const Handle<Tokenizer>& tokenizer, const Host& host,
                                std::vector<FieldNames> fields, std::vector<TokenId> markers) {
    return Encoder{chat_encoder(tokenizer.shared, host.shared, {std::move(fields), std::move(markers)})};
  });
}

void bind_prompts(nb::module_& module) {
  using Id = std::optional<TokenId>;
  nb::class_<PromptOptions>(module, "PromptOptions")
      .def(nb::init<FieldNames, FieldNames, bool, SpecialText, Holdout>());
  module.def("instruction_encoder", [](const Handle<Tokenizer>& tokenizer, const PromptOptions& options,
                                       const FieldNames& input, Id user, Id assistant) {
    return Encoder{instruction_encoder(tokenizer.shared, options, {input, user, assistant})};
  });
  module.def("completion_encoder", [](const Handle<Tokenizer>& tokenizer, const PromptOptions& options) {
    return Encoder{completion_encoder(tokenizer.shared, options)};
  });
  module.def("ids_encoder", [](const std::array<FieldNames, 3>& fields,
                               const std::vector<FieldNames>& loss_masks, uint64_t vocab_size, Id bos, Id eos,
                               int64_t ignore_index, const Holdout& holdout, bool refuses_packed) {
    return Encoder{ids_encoder({fields[0], fields[1], fields[2], loss_masks, vocab_size, bos, eos,
                                ignore_index, holdout, refuses_packed})};
  });
}

}  // namespace

void bind_templates(nb::module_& module) {
  [[maybe_unused]] const nb::class_<Encoder> encoder(module, "RecordEncoder");
  nb::enum_<SpecialText>(module, "SpecialText")
      .value("plain", SpecialText::kPlain)
      .value("match", SpecialText::kMatch);
  nb::class_<Holdout>(module, "Holdout")
      .def(nb::init<double, bool>())
      .def_prop_ro("active", &Holdout::active)
      .def("keeps",
           [](const Holdout& self, const std::string& text) { return self.keeps(hash_bytes(text)); });

  module.def("text_encoder", [](const Handle<Tokenizer>& tokenizer, const FieldNames& field,
                                SpecialText special_text, const Holdout& holdout, bool hashed,
                                uint64_t crop_chars, std::optional<TokenId> bos, std::optional<TokenId> eos) {
    return Encoder{std::make_shared<TextEncoder>(
        tokenizer.shared, TextOptions{field, special_text, holdout, hashed, crop_chars, bos, eos})};
  });
  module.attr("PACKING_FIELDS") = std::vector<std::string>(kPackingFields.begin(), kPackingFields.end());
  module.def("record_checker", [](const FieldNames& field, const Holdout& holdout) {
    return Encoder{record_checker(field, holdout)};
  });
  bind_prompts(module);
  bind_chat(module);
}

}  // namespace tokenloom::bindings
