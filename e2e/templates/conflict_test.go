package templates_test

import "testing"

func TestAnObjectOfSomebodyElseIsNeverOverwritten(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${spec.name}"}, data: {owner: "${metadata.name}"}}`))

	s.run("one that a user made", func(s scene) {
		s.configMap("taken", `{owner: user1}`)
		theirs := s.Get("ConfigMap", s.key("taken"))
		s.app("late", `{name: taken}`)
		s.waitReady("late", "Conflict", "ConfigMap", "taken")
		s.expectUntouched(theirs)

		s.app("late", `{name: free}`)
		s.waitReady("late", "Applied")
		s.expectUntouched(theirs)
	})

	s.run("one that another owner has, until that lets go", func(s scene) {
		s.app("first", `{name: contested}`)
		s.waitReady("first", "Applied")
		theirs := s.Get("ConfigMap", s.key("contested"))
		s.app("second", `{name: contested}`)
		s.waitReady("second", "Conflict", "contested")
		op.Settle()
		s.expectUntouched(theirs)

		s.app("first", `{name: uncontested}`)
		s.waitReady("second", "Applied")
		s.WaitField("ConfigMap", theirs.Key(), "data.owner", "second")
	})

	s.run("the conflict ends when the user's object goes", func(s scene) {
		s.configMap("blocking", `{owner: user1}`)
		s.app("patient", `{name: blocking}`)
		s.waitReady("patient", "Conflict")
		s.Delete("ConfigMap", s.key("blocking"))
		s.waitReady("patient", "Applied")
	})

	s.run("an object is taken if it is offered, or a former operator made it for this owner", func(s scene) {
		s.configMap("offered", `{owner: user1}`)
		s.app("heir", `{name: offered}`)
		heir := s.waitReady("heir", "Conflict", "knockon.dev/adopt=heir")
		s.Patch("ConfigMap", s.key("offered"), `metadata: {annotations: {knockon.dev/adopt: heir}}`)
		s.WaitField("ConfigMap", s.key("offered"), "data.owner", "heir")

		s.Createf(`
			apiVersion: v1
			kind: ConfigMap
			metadata:
			  namespace: %s
			  name: inherited
			  ownerReferences: [{apiVersion: templates.example.com/v1, kind: App, name: heir, uid: %s}]
			data: {owner: ansible}`, s.ns, heir.GetUID())
		s.app("heir", `{name: inherited}`)
		s.WaitField("ConfigMap", s.key("inherited"), "data.owner", "heir")
		s.waitReady("heir", "Applied")
		op.Settle()
		mark := op.Mark()
		s.Patch("App", heir.Key(), `metadata: {annotations: {poke: "1"}}`)
		op.ExpectNoWrites(mark)
	})

	s.run("an owner made again under its name gets its children again", func(s scene) {
		s.app("again", `{name: again}`)
		s.waitReady("again", "Applied")
		s.Delete("App", s.key("again"))
		s.app("again", `{name: again}`)
		app := s.waitReady("again", "Applied")
		s.WaitField("ConfigMap", s.key("again"), "metadata.ownerReferences[*].uid", string(app.GetUID()))
	})
}
