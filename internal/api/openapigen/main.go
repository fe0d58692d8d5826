// Openapigen is the protoc plugin that writes openapi.json, from the .proto
// files and the routes.yaml in its working directory. Stock generators describe
// protojson, which is not the JSON that package apijson reads and writes.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/pluginpb"
)

type object = map[string]any

const description = "Schedules tasks and calls back when they fall due. " +
	"Requests may also name fields in camelCase and enum values in any case. " +
	"An unknown field or parameter is refused, and a body is at most 4 MiB."

func main() { protogen.Options{}.Run(generate) }

func generate(plugin *protogen.Plugin) error {
	plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
	routes, err := readRoutes()
	if err != nil {
		return err
	}
	methods := map[string]*protogen.Method{}
	for _, file := range plugin.Files {
		for _, service := range file.Services {
			for _, method := range service.Methods {
				methods[string(method.Desc.FullName())] = method
			}
		}
	}
	components, paths := newSchemas(), map[string]object{}
	for _, route := range routes {
		method := methods[route["selector"]]
		if method == nil {
			return fmt.Errorf("routes.yaml: there is no RPC %s", route["selector"])
		}
		for _, verb := range []string{"get", "put", "post", "delete"} {
			if path := route[verb]; path != "" {
				if paths[path] == nil {
					paths[path] = object{}
				}
				paths[path][verb] = operation(components, method, path, route["body"] != "")
			}
		}
	}
	out := json.NewEncoder(plugin.NewGeneratedFile("openapi.json", ""))
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(struct {
		OpenAPI    string            `json:"openapi"`
		Info       object            `json:"info"`
		Security   []object          `json:"security"`
		Paths      map[string]object `json:"paths"`
		Components object            `json:"components"`
	}{
		OpenAPI:  "3.0.3",
		Info:     object{"title": "delayd", "version": "v1", "description": description},
		Security: []object{{"token": []string{}}, {}},
		Paths:    paths,
		Components: object{
			"schemas":         components.finish(),
			"responses":       object{"Error": response("The request was refused, or failed.", ref("Error"))},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "Required when the server has tokens."}},
		},
	})
}

func readRoutes() ([]map[string]string, error) {
	text, err := os.ReadFile("routes.yaml")
	if err != nil {
		return nil, err
	}
	var config struct {
		HTTP struct{ Rules []map[string]string }
	}
	err = yaml.Unmarshal(text, &config)
	return config.HTTP.Rules, err
}

func operation(components *schemas, method *protogen.Method, path string, hasBody bool) object {
	parameters := []object{}
	for _, field := range method.Input.Fields {
		parameter := object{"name": field.Desc.Name(), "in": "query"}
		if strings.Contains(path, "{"+string(field.Desc.Name())+"}") {
			parameter["in"], parameter["required"] = "path", true
		} else if hasBody {
			continue
		}
		parameter["schema"] = components.field(field, true)
		parameters = append(parameters, describe(parameter, prose(field.Comments)))
	}
	result := describe(object{
		"operationId": method.Desc.Name(),
		"tags":        []any{method.Parent.Desc.Name()},
		"parameters":  parameters,
		"responses": object{
			"200":     response("Success.", components.message(method.Output, false)),
			"default": object{"$ref": "#/components/responses/Error"},
		},
	}, prose(method.Comments))
	if hasBody {
		result["requestBody"] = object{"content": content(components.message(method.Input, true))}
	}
	return result
}

func response(text string, schema object) object {
	return object{"description": text, "content": content(schema)}
}

func content(schema object) object { return object{"application/json": object{"schema": schema}} }

func prose(comments protogen.CommentSet) string {
	return strings.Join(strings.Fields(string(comments.Leading)), " ")
}

// describe puts text before any description that o has.
func describe(o object, text string) object {
	if text == "" {
		return o
	}
	if o["$ref"] != nil { // whatever stands beside a $ref is ignored
		o = object{"allOf": []object{o}}
	}
	if rest, ok := o["description"].(string); ok {
		text += " " + rest
	}
	o["description"] = text
	return o
}
