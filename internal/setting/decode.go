// Package setting reads settings as people write them, in files and flags.
package setting

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Decode reads a JSON object into a struct that has no UnmarshalJSON. An unknown key is an
// error. It takes one key at a time, so that its error can name the key.
func Decode[T any](data []byte, into *T) error {
	var settings map[string]json.RawMessage
	if json.Unmarshal(data, &settings) != nil {
		return fmt.Errorf("needs keys with values, not %.40s", data)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		one, _ := json.Marshal(map[string]json.RawMessage{key: settings[key]}) //nolint:errchkjson // It came from JSON.
		decoder := json.NewDecoder(bytes.NewReader(one))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil {
			return keyError(key, settings[key], err)
		}
	}
	return nil
}

func keyError(key string, value []byte, err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wants := map[reflect.Kind]string{
			reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false",
			reflect.String: "text with a unit", reflect.Slice: "a list",
		}
		return fmt.Errorf("%s must be %s, not %s", key, wants[mismatch.Type.Kind()], value)
	}
	if text, unknown := strings.CutPrefix(err.Error(), "json: "); unknown {
		return errors.New(text)
	}
	return fmt.Errorf("%s: %w", key, err)
}

// DecodeYAML gives into, as JSON, the value behind the argument of an UnmarshalYAML method.
// Every YAML package calls such a method, so none has to be imported.
func DecodeYAML(decode func(any) error, into json.Unmarshaler) error {
	var value any
	if err := decode(&value); err != nil {
		return err
	}
	data, err := json.Marshal(withTextKeys(value))
	if err != nil {
		return err
	}
	return into.UnmarshalJSON(data)
}

// withTextKeys converts the maps of yaml.v2, which JSON does not take.
func withTextKeys(value any) any {
	loose, ok := value.(map[any]any)
	if !ok {
		return value
	}
	strict := make(map[string]any, len(loose))
	for key, inner := range loose {
		strict[fmt.Sprint(key)] = withTextKeys(inner)
	}
	return strict
}
