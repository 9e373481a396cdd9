#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.hpp"
#include "bindings/channel.hpp"
#include "bindings/interruptible.hpp"
#include "tokenizer/batch.hpp"
#include "tokenizer/hosted_tokenizer.hpp"
#include "tokenizer/load/load.hpp"

namespace tokenloom::bindings {
namespace {

using IdArray = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Ranges = std::vector<std::pair<size_t, size_t>>;
using Rows = std::vector<std::vector<TokenId>>;

// Points into the string itself. Asking Python for UTF-8 would need the GIL, and leave a copy in every
// string.
WideText view_of(nb::handle text) {
  using Encoding = WideText::Encoding;
  PyObject* const object = text.ptr();
  if (!PyUnicode_Check(object)) {
    throw nb::type_error(("a text must be a str, not " + std::string(Py_TYPE(object)->tp_name)).c_str());
  }
  const auto size = static_cast<size_t>(PyUnicode_GetLength(object));
  if (PyUnicode_IS_ASCII(object)) return {PyUnicode_DATA(object), size, Encoding::kUtf8};
  const auto* compact = reinterpret_cast<const PyCompactUnicodeObject*>(object);
  if (compact->utf8 != nullptr)
    return {compact->utf8, static_cast<size_t>(compact->utf8_length), Encoding::kUtf8};
  const int width = PyUnicode_KIND(object);
  return {PyUnicode_DATA(object), size,
          width == 1   ? Encoding::kLatin1
          : width == 2 ? Encoding::kUcs2
                       : Encoding::kUcs4};
}

// Users keep millions of short results, and an encoder leaves room to spare behind each.
void trim(Buffer<TokenId>& ids) {
  constexpr size_t kShort = 64 << 10;
  if (ids.size() > kShort) return;
  Buffer<TokenId> exact;
  exact.spare(ids.size() + 1);  // An array needs an address even when it is empty.
  exact.append(ids);
  ids = std::move(exact);
}

// A tuple, since another thread could empty a list while the GIL is released.
auto encode(const Handle<Tokenizer>& self, const nb::tuple& texts, bool is_plain, size_t threads) {
  std::vector<WideText> views;
  views.reserve(texts.size());
  for (const nb::handle text : texts) views.push_back(view_of(text));
  auto rows = std::make_unique<Ragged<TokenId>>();
  {
    InterruptibleWithoutGil released;
    *rows = encode_batch(*self.shared, views, is_plain ? SpecialText::kPlain : SpecialText::kMatch, threads);
  }
  trim(rows->values);
  const nb::capsule owner(rows.get(),
                          [](void* kept) noexcept { delete static_cast<Ragged<TokenId>*>(kept); });
  Ragged<TokenId>& kept = *rows.release();
  return std::pair(
      nb::ndarray<nb::numpy, int32_t, nb::ndim<1>>(kept.values.data(), {kept.values.size()}, owner),
      nb::ndarray<nb::numpy, int64_t, nb::ndim<1>>(kept.offsets.data(), {kept.offsets.size()}, owner));
}

auto encode_templated(const Handle<Tokenizer>& self, const std::string& text, const Ranges& verbatim,
                      const std::vector<TokenId>& markers) {
  std::vector<ByteRange> ranges;
  for (const auto& [begin, end] : verbatim) ranges.push_back({begin, end});
  const TemplatedText templated{text, ranges};
  EncodedTexts out;
  self.shared->encode_templated({&templated, 1}, markers, out);
  return std::pair(std::vector(out.ids.values.begin(), out.ids.values.end()), out.has_special_text[0] != 0);
}

std::vector<TokenId> narrow(const IdArray& wide, size_t vocab_size) {
  std::vector<TokenId> ids;
  ids.reserve(wide.size());
  for (const int64_t id : std::span(wide.data(), wide.size())) {
    if (id < 0 || id >= Vocabulary::kIdLimit) reject_unknown_id(id, vocab_size);
    ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
}

std::string decode(const Handle<Tokenizer>& self, const IdArray& ids, bool skip_special_tokens) {
  return self.shared->decode(narrow(ids, self.shared->vocab_size()), skip_special_tokens);
}

LoadedTokenizer load(const nb::bytes& content, bool is_json, std::vector<std::string> tokens,
                     size_t extra_ids) {
  const std::string_view bytes(content.c_str(), content.size());
  const ReleasedGil released;
  return (is_json ? load_tokenizer_json : load_sentencepiece)(bytes, {std::move(tokens), extra_ids});
}

void bind_loaded_tokenizer(nb::module_& module) {
  using Self = LoadedTokenizer;
  module.def("load_tokenizer", &load);
  nb::class_<Self>(module, "LoadedTokenizer")
      .def_ro("unsupported", &Self::unsupported)
      .def_ro("ids_before", &Self::ids_before)
      .def_ro("ids_after", &Self::ids_after)
      .def_ro("eos_id", &Self::eos_id)
      .def_ro("pad_id", &Self::pad_id)
      .def_ro("additions", &Self::additions)
      .def_ro("fingerprint", &Self::fingerprint)
      .def_ro("base_fingerprint", &Self::base_fingerprint)
      .def_prop_ro("vocab_size", [](const Self& self) { return self.vocabulary->size(); })
      .def("token_to_id",
           [](const Self& self, std::string_view token) { return self.vocabulary->find(token); })
      .def("id_to_token", [](const Self& self, TokenId id) { return self.vocabulary->spelling(id); })
      .def("sentinel_id", [](const Self& self, size_t k) { return find_sentinel(*self.vocabulary, k); })
      .def("check_ids",
           [](const Self& self, const IdArray& ids) {
             self.vocabulary->check_ids(narrow(ids, self.vocabulary->size()));
           })
      .def("added_tokens",
           [](const Self& self) {
             std::vector<std::tuple<std::string, TokenId, bool>> tokens;
             for (const AddedToken& token : self.vocabulary->added_tokens()) {
               tokens.emplace_back(token.spelling, token.id, token.special);
             }
             return tokens;
           })
      .def("native",
           [](const Self& self) {
             return self.tokenizer ? std::optional(Handle<Tokenizer>{self.tokenizer}) : std::nullopt;
           })
      .def("hosted", [](const Self& self, const ChannelHandle<TokenizerChannel>& channel) {
        return Handle<Tokenizer>{make_hosted_tokenizer(channel.shared, self.vocabulary)};
      });
}

void bind_tokenizer_channel(nb::module_& module) {
  using Call = TokenizerChannel::Call;
  using Job = TokenizerRequest::Job;
  nb::enum_<Job>(module, "TokenizerJob")
      .value("PLAIN", Job::kPlain)
      .value("MATCH", Job::kMatch)
      .value("TEMPLATED", Job::kTemplated)
      .value("DECODE", Job::kDecode)
      .value("DECODE_WITHOUT_SPECIAL", Job::kDecodeWithoutSpecial);
  auto classes = bind_channel<TokenizerChannel>(module, "Tokenizer");
  classes.call.def_prop_ro("job", [](const Call& call) { return call.request.job; })
      .def_prop_ro("texts", [](const Call& call) { return call.request.texts; })
      .def_prop_ro("ids", [](const Call& call) { return call.request.ids; })
      .def_prop_ro("verbatim", [](const Call& call) {
        std::vector<Ranges> all;
        for (const std::vector<ByteRange>& ranges : call.request.verbatim) {
          all.emplace_back();
          for (const auto& [begin, end] : ranges) all.back().emplace_back(begin, end);
        }
        return all;
      });
  classes.channel.def("answer", [](ChannelHandle<TokenizerChannel>& self, Call& call, Rows rows,
                                   std::vector<bool> has_special_text, std::string text) {
    self.shared->answer(call, {std::move(rows), std::move(has_special_text), std::move(text)});
  });
}

}  // namespace

void bind_tokenizer(nb::module_& module) {
  nb::class_<Handle<Tokenizer>>(module, "Tokenizer")
      .def("encode", &encode)
      .def("encode_templated", &encode_templated, WithoutGil())
      .def("decode", &decode, WithoutGil());
  bind_tokenizer_channel(module);
  bind_loaded_tokenizer(module);
}

}  // namespace tokenloom::bindings
