package harness

import "regexp"

// Block is a fenced block of a Markdown page. Its first line may be "```yaml file=PATH" for
// the copy of a file in the checkout, or "```yaml name=NAME" for one that only the page has.
type Block struct{ Language, File, Name, Text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+))?(?: name=(\\S+))?\n(.*?)^```$")

// Blocks returns the fenced blocks of a page, in order, for tests that follow the manual.
func Blocks(page string) []Block {
	var blocks []Block
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, Block{Language: match[1], File: match[2], Name: match[3], Text: match[4]})
	}
	return blocks
}
