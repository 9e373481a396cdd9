#include <cstring>

#include "bindings/bindings.hpp"
#include "tokenloom/error.hpp"

namespace tokenloom::bindings {
namespace {

void raise(const char* class_name, const Error& error) {
  // A message may quote a file name or record that is not UTF-8.
  const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
  const nb::object type = nb::module_::import_("tokenloom.errors").attr(class_name);
  const nb::object exception = type(message);
  const nb::object cause = nb::module_::import_("tokenloom._threads").attr("cause_of")(message);
  if (!cause.is_none()) exception.attr("__cause__") = cause;
  PyErr_SetObject(type.ptr(), exception.ptr());
}

}  // namespace

void bind_errors(nb::module_& /*module*/) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const RecipeError& error) {
      raise("RecipeError", error);
    } catch (const DataError& error) {
      raise("DataError", error);
    } catch (const StateError& error) {
      raise("StateError", error);
    } catch (const Error& error) {
      raise("TokenloomError", error);
    }
  });
}

}  // namespace tokenloom::bindings
