#pragma once

#include <stdexcept>

namespace tokenloom {

// Messages are for users: they name the place, the cause and the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The settings cannot work.
class RecipeError : public Error {
 public:
  using Error::Error;
};

// A file or record cannot be read or written.
class DataError : public Error {
 public:
  using Error::Error;
};

// The tokenizer fails on one of the texts that it was given, and cannot say which.
class RefusedText : public DataError {
 public:
  using DataError::DataError;
};

// A saved position does not belong to this recipe and data.
class StateError : public Error {
 public:
  using Error::Error;
};

// Unwinds a thread that was waiting when its job was stopped.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the job was stopped") {}
};

}  // namespace tokenloom
