#include <charconv>

#include "chat/jinja/operators.hpp"
#include "chat/jinja/printing.hpp"
#include "json/json_scanner.hpp"
#include "tokenloom/json.hpp"

namespace tokenloom::jinja {
namespace {

constexpr int kMaxValueDepth = 100;

class ValueReader {
 public:
  ValueReader(Heap& heap, JsonScanner& scanner) : heap_(heap), scanner_(scanner) {}

  Value read(int depth) {
    const char first = scanner_.peek();
    if (first == '"') return keep(scanner_.read_string(scratch_));
    if (first != '[' && first != '{') return scalar(scanner_.read_scalar());
    if (depth == kMaxValueDepth) throw DataError("it is nested too deeply, beyond 100 levels");
    const Value value = first == '[' ? heap_.list() : heap_.dict();
    for (bool more = scanner_.enter(depth); more; more = scanner_.next(first == '[' ? ']' : '}')) {
      if (first == '[') {
        heap_.push(*value.list, read(depth + 1));
      } else {
        const Value key = keep(scanner_.read_key(scratch_));
        set_item(heap_, value, key, read(depth + 1));
      }
    }
    return value;
  }

 private:
  Value keep(std::string_view bytes) {
    if (scratch_.empty()) return heap_.text(bytes);
    scratch_.clear();
    return heap_.copy(bytes);
  }

  Value scalar(std::string_view spelling) {
    if (spelling[0] == 'n') return Value::none();
    if (spelling[0] == 't' || spelling[0] == 'f') return Value::boolean(spelling[0] == 't');
    if (spelling.find_first_of(".eENI") != spelling.npos)
      return Value::floating(Json::parse(spelling).as_double());
    int64_t integer = 0;
    if (std::from_chars(spelling.data(), spelling.data() + spelling.size(), integer).ec == std::errc()) {
      return Value::whole(integer);
    }
    Value digits = heap_.text(spelling);
    digits.kind = Kind::kHugeInt;
    return digits;
  }

  Heap& heap_;
  JsonScanner& scanner_;
  Buffer<char> scratch_;
};

}  // namespace

Value from_json(Heap& heap, std::string_view json, uint32_t& lone_surrogates) {
  JsonScanner scanner(json, JsonScanner::Scope::kRecord);
  const Value value = ValueReader(heap, scanner).read(0);
  scanner.expect_end();
  lone_surrogates += scanner.lone_surrogates();
  return value;
}

}  // namespace tokenloom::jinja
