#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/channel.hpp"
#include "chat/jinja/printing.hpp"
#include "documents/chat_encoder.hpp"
#include "documents/preference_encoder.hpp"

namespace tokenloom::bindings {
namespace {

using JinjaChannel = Channel<std::string, std::string>;
using Host = ChannelHandle<JinjaChannel>;
using Template = Handle<chat::ChatTemplate>;

jinja::Fallback fallback_through(const Host& host) {
  return [channel = host.shared](std::string request) { return channel->call(std::move(request)); };
}

std::string render(const Handle<jinja::Program>& program, const std::string& variables, const Host& host) {
  jinja::Heap heap(jinja::Limits::for_record(variables.size()));
  uint32_t lone_surrogates = 0;
  const jinja::Value dict = from_json(heap, variables, lone_surrogates);
  if (!dict.is_dict()) throw Error("a template's variables must be a JSON object");
  return std::string(heap.view(jinja::render(*program.shared, dict, heap, fallback_through(host))));
}

void bind_jinja(nb::module_& module) {
  auto classes = bind_channel<JinjaChannel>(module, "Jinja");
  classes.call.def_prop_ro("request", [](const JinjaChannel::Call& call) { return call.request; });
  classes.channel.def("answer", [](Host& self, JinjaChannel::Call& call, std::string answer) {
    self.shared->answer(call, std::move(answer));
  });
  nb::class_<Handle<jinja::Program>>(module, "JinjaProgram").def("render", &render, WithoutGil());
  module.def("jinja_program", [](std::string json) {
    return Handle<jinja::Program>{std::make_shared<jinja::Program>(std::move(json))};
  });
}

void bind_chat_template(nb::module_& module) {
  using chat::Spelling;
  using chat::TurnMarks;
  nb::class_<Spelling>(module, "ChatSpelling")
      .def(nb::init<>())
      .def_rw("role_names", &Spelling::role_names)
      .def_rw("takes_text", &Spelling::takes_text)
      .def_rw("takes_parts", &Spelling::takes_parts)
      .def_rw("takes_argument_objects", &Spelling::takes_argument_objects)
      .def_rw("takes_argument_text", &Spelling::takes_argument_text)
      .def_rw("takes_bare_calls", &Spelling::takes_bare_calls)
      .def_rw("takes_bare_tools", &Spelling::takes_bare_tools);
  nb::class_<TurnMarks>(module, "TurnMarks")
      .def(nb::init<>())
      .def_rw("header", &TurnMarks::header)
      .def_rw("header_token", &TurnMarks::header_token)
      .def_rw("result_header", &TurnMarks::result_header)
      .def_rw("space", &TurnMarks::space)
      .def_rw("closers", &TurnMarks::closers)
      .def_rw("call_closer", &TurnMarks::call_closer)
      .def_rw("plain_closer", &TurnMarks::plain_closer);
  [[maybe_unused]] const nb::class_<Template> chat_template(module, "ChatTemplate");
  module.def("chat_template",
             [](const Handle<jinja::Program>& program, const Spelling& spelling, const TurnMarks& marks,
                const std::map<std::string, std::string>& reply_markers, const std::string& added_stop,
                bool has_generation_tags) {
               std::vector<chat::ReplyMarker> markers;
               markers.reserve(reply_markers.size());
               for (const auto& [opening, closing] : reply_markers) markers.push_back({opening, closing});
               return Template{std::make_shared<chat::ChatTemplate>(
                   program.shared, spelling, marks, std::move(markers), added_stop, has_generation_tags)};
             });
}

void bind_preference(nb::module_& module) {
  nb::class_<PreferenceOptions>(module, "PreferenceOptions")
      .def(nb::init<>())
      .def_rw("is_paired", &PreferenceOptions::is_paired)
      .def_rw("as_chat", &PreferenceOptions::as_chat)
      .def_rw("bos", &PreferenceOptions::bos)
      .def_rw("eos", &PreferenceOptions::eos)
      .def_rw("eos_text", &PreferenceOptions::eos_text)
      .def_rw("ignored_beside_text", &PreferenceOptions::ignored_beside_text);
  module.def("preference_encoder", [](const Handle<Tokenizer>& tokenizer, PreferenceOptions options,
                                      const ChatOptions& chat, const Holdout& holdout) {
    options.chat = chat;
    options.chat.holdout = holdout;
    return Handle<RecordEncoder>{preference_encoder(tokenizer.shared, std::move(options))};
  });
}

}  // namespace

void bind_chat(nb::module_& module) {
  bind_jinja(module);
  bind_chat_template(module);
  nb::enum_<ChatOptions::Loss>(module, "ChatLoss")
      .value("response", ChatOptions::Loss::kResponse)
      .value("last", ChatOptions::Loss::kLast)
      .value("all", ChatOptions::Loss::kAll);
  nb::class_<ChatOptions>(module, "ChatOptions")
      .def(nb::init<>())
      .def_rw("special_text", &ChatOptions::special_text)
      .def_rw("fields", &ChatOptions::fields)
      .def_rw("prompt", &ChatOptions::prompt)
      .def_rw("completion", &ChatOptions::completion)
      .def_rw("ignored", &ChatOptions::ignored)
      .def_rw("system", &ChatOptions::system)
      .def_rw("loss", &ChatOptions::loss)
      .def_rw("splits_turns", &ChatOptions::splits_turns)
      .def_rw("prompts_only", &ChatOptions::prompts_only)
      .def_rw("holds_out_by_prompt", &ChatOptions::holds_out_by_prompt)
      .def("with_templates", [](ChatOptions options, const Template& usual, const Template& for_tools,
                                std::vector<std::pair<std::string, TokenId>> markers, const Host& host) {
        options.usual_template = usual.shared;
        options.tool_template = for_tools.shared;
        options.markers = std::move(markers);
        options.fallback = fallback_through(host);
        return options;
      });
  module.def(
      "chat_encoder", [](const Handle<Tokenizer>& tokenizer, ChatOptions options, const Holdout& holdout) {
        options.holdout = holdout;
        return Handle<RecordEncoder>{std::make_shared<ChatEncoder>(tokenizer.shared, std::move(options))};
      });
  bind_preference(module);
  module.def("trace_chat", [](const Handle<RecordEncoder>& encoder, const nb::bytes& record) {
    const std::string_view bytes(record.c_str(), record.size());
    const ReleasedGil released;
    return dynamic_cast<const ChatEncoder&>(*encoder.shared).trace(bytes);
  });
}

}  // namespace tokenloom::bindings
