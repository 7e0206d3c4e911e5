import { askUser, createWorker, later, service, tool } from "toolpost";

const shop = service("shop", {
  tools: {
    close: tool({
      description: "Close.",
      effect: "write",
      approval: "owner",
      run: () => "Closed.",
    }),
    render: tool({ description: "Render.", effect: "write", deferred: {}, run: () => later() }),
    ask: askUser,
  },
});

const { fetch, Session, Directory } = createWorker({ services: [shop] });

export { Directory, Session };
export default { fetch };
