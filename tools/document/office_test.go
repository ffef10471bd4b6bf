package document_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/tools/document"
)

func TestOfficeFilesLoseNoTextInSilence(t *testing.T) {
	const linking = ` xmlns:r="x/relationships"`
	word := office(`<document`+linking+`><body>
		<p><r><t>5 </t><sym font="Symbol" char="F06D"/><t>g </t><sym font="Wingdings" char="F0FE"/><sym font="Odd" char="F041"/></r></p>
		<p><oMath><rad><deg/><e><r><t>x</t></r></e></rad><d><e><r><t>a+b</t></r></e></d>
			<nary><naryPr><chr val="∑"/></naryPr><sub><r><t>i</t></r></sub><e><r><t>y</t></r></e></nary></oMath></p>
		<p><chart r:id="c"/></p><altChunk/></body></document>`,
		"_rels/main.xml.rels", `<Relationships><Relationship Type="x/diagramData" Target="d.xml"/><Relationship Id="c" Type="x/chart" Target="c.xml"/></Relationships>`,
		"d.xml", `<dataModel><pt><t><p><r><t>Board</t></r></p></t></pt></dataModel>`,
		"c.xml", `<chartSpace><ser><cat><numRef><numCache><formatCode>yyyy-mm-dd</formatCode><pt><v>45355</v></pt></numCache></numRef></cat>
			<val><numRef><numCache><formatCode>0%</formatCode><pt><v>0.25</v></pt></numCache></numRef></val></ser></chartSpace>`)
	workbook := office(`<workbook`+linking+`><sheet name="A" r:id="s"/></workbook>`,
		"_rels/main.xml.rels", `<Relationships><Relationship Id="s" Type="x/worksheet" Target="s.xml"/></Relationships>`,
		"s.xml", `<worksheet><row><c><v>3</v></c></row></worksheet>`,
		"_rels/s.xml.rels", `<Relationships><Relationship Type="x/comments" Target="c.xml"/><Relationship Type="x/drawing" Target="d.xml"/></Relationships>`,
		"c.xml", `<comments><comment ref="A1"><text><r><t>Before tax</t></r></text></comment></comments>`,
		"d.xml", `<wsDr><sp><txBody><p><r><t>In thousands</t></r></p></txBody></sp></wsDr>`)

	for _, c := range []struct {
		file []byte
		want []string
	}{
		{word, []string{"5 μg ☑[symbol F041 of the font Odd]", "(x)^(1/2)(a+b)∑<sub>i</sub> y", "| 2024-03-04 |", "| 25% |", "embedded file is left out", "[diagram]: Board"}},
		{workbook, []string{"| 1 | 3 |", "[comment on A1]: Before tax", "[text box]: In thousands"}},
	} {
		got, err := read(t.Context(), c.file, document.Options{})
		for _, want := range c.want {
			if !strings.Contains(got, want) || err != nil {
				t.Errorf("%q is not in %q, %v", want, got, err)
			}
		}
	}
}
