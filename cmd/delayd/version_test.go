package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheVersionIsTheSameEverywhere(t *testing.T) {
	for file, first := range map[string]string{"CHANGELOG.md": `\n## (\S+)`, "sdk/java/pom.xml": `<version>(.*)<`, "docs/java.md": `<version>(.*)<`} {
		text, err := os.ReadFile("../../" + file)
		require.NoError(t, err)
		assert.Equal(t, version, regexp.MustCompile(first).FindStringSubmatch(string(text))[1], file)
	}
}
