"""One turn of parallel tool calls in each real framework, from a scripted model in this process.

``start`` and ``resume`` return the open questions, as {key: the call's arguments}. ``resume`` takes
{key: answer} for any of them, and ``told`` then maps each call's id to what the model was told.
Every resumption goes through the framework's own serialisation.
"""

import asyncio
import copy
import json
from importlib import import_module
from uuid import uuid4


class Conversation:
    adapter = None
    answers_in_part = True

    def __init__(self, *guarded, context=None, **options):
        as_tool = import_module(f"revgate_agents.frameworks.{self.adapter}").as_tool
        self.tools = [as_tool(tool, **options) for tool in guarded]
        self.context, self.told = context, {}

    def start(self, *calls):
        """Each call is a tool's name and its arguments. The ids are the same in every turn."""
        self.calls = [(f"call_{n}", name, args) for n, (name, args) in enumerate(calls)]
        self.told = {}
        return self._start()

    def finish(self, questions, answer):
        """Answer until no question is left. ``answer`` is a constant or takes the arguments."""
        while questions:
            decide = answer if callable(answer) else lambda args: answer
            questions = self.resume({key: decide(args) for key, args in questions.items()})

    def take_over(self, other):
        """Go on with a conversation that another process has paused."""
        self.calls, self.saved = other.calls, copy.deepcopy(other.saved)
        return self


class OpenAIAgents(Conversation):
    adapter = "openai_agents"

    def _agent(self):
        from openai.types import responses

        import agents

        def reply(items):
            results = {i["call_id"]: i["output"] for i in items if "output" in i}
            self.told = results
            if results:
                text = responses.ResponseOutputText(annotations=[], text="Ok", type="output_text")
                fields = {"id": "m", "role": "assistant", "status": "completed", "type": "message"}
                return [responses.ResponseOutputMessage(content=[text], **fields)]
            return [
                responses.ResponseFunctionToolCall(
                    type="function_call", call_id=call_id, name=name, arguments=json.dumps(args)
                )
                for call_id, name, args in self.calls
            ]

        class Model(agents.Model):
            async def get_response(self, system_instructions, input, *args, **keywords):
                return agents.ModelResponse(reply(input), agents.Usage(requests=1), None)

            def stream_response(self, *args, **keywords):
                raise NotImplementedError

        return agents.Agent("agent", model=Model(), tools=self.tools)

    async def _run(self, agent, given, **options):
        import agents

        config = agents.RunConfig(tracing_disabled=True)
        result = await agents.Runner.run(agent, given, run_config=config, **options)
        self.saved = result.to_state().to_string() if result.interruptions else None
        return {i.raw_item.call_id: json.loads(i.raw_item.arguments) for i in result.interruptions}

    def _start(self):
        return asyncio.run(self._run(self._agent(), "Go.", context=self.context))

    def resume(self, answers):
        import agents

        async def go(agent):
            state = await agents.RunState.from_string(agent, self.saved)
            for item in state.get_interruptions():
                if (answer := answers.get(item.raw_item.call_id)) is not None:
                    (state.approve if answer else state.reject)(item)
            return await self._run(agent, state)

        return asyncio.run(go(self._agent()))


class PydanticAI(Conversation):
    adapter = "pydantic_ai"
    answers_in_part = False

    def _run(self, *given, **options):
        import pydantic_ai as sdk
        from pydantic_ai.models.function import FunctionModel

        async def model(messages, info):
            parts = [part for message in messages for part in message.parts]
            results = [part for part in parts if isinstance(part, sdk.ToolReturnPart)]
            self.told = {part.tool_call_id: part.model_response_str() for part in results}
            calls = [sdk.ToolCallPart(name, args, call_id) for call_id, name, args in self.calls]
            return sdk.ModelResponse([sdk.TextPart("Ok")] if results else calls)

        outputs = [str, sdk.DeferredToolRequests]
        agent = sdk.Agent(FunctionModel(model), tools=self.tools, output_type=outputs)
        result = asyncio.run(agent.run(*given, deps=self.context, **options))
        self.saved = result.all_messages_json()
        return {c.tool_call_id: c.args for c in getattr(result.output, "approvals", ())}

    def _start(self):
        return self._run("Go.")

    def resume(self, answers):
        import pydantic_ai as sdk

        history = sdk.ModelMessagesTypeAdapter.validate_json(self.saved)
        results = sdk.DeferredToolResults(approvals=answers)
        return self._run(message_history=history, deferred_tool_results=results)


class ToolNode(Conversation):
    """LangGraph's stock node, in which all calls of a message share one task."""

    adapter = "langgraph"
    is_async = False

    def __init__(self, *guarded, **options):
        from langgraph.checkpoint.memory import InMemorySaver

        super().__init__(*guarded, **options)
        self.saver, self.graph, self.run_options = InMemorySaver(), None, {}
        self.node_options = {"handle_tool_errors": True}

    def message(self):
        from langchain_core.messages import AIMessage

        calls = [{"id": call_id, "name": name, "args": args} for call_id, name, args in self.calls]
        return AIMessage("", tool_calls=calls)

    def build(self, saver):
        from langgraph import graph, prebuilt

        builder = graph.StateGraph(graph.MessagesState)
        builder.add_node("model", lambda state: {"messages": [self.message()]})
        builder.add_node("tools", prebuilt.ToolNode(self.tools, **self.node_options))
        return builder.add_edge(graph.START, "model").add_edge("model", "tools").compile(saver)

    def run(self, given):
        self.graph = self.graph or self.build(self.saver)
        invoke = self.graph.ainvoke if self.is_async else self.graph.invoke
        config = {"configurable": {"thread_id": self.thread}}
        state = invoke(given, config, context=self.context, **self.run_options)
        self.state = asyncio.run(state) if self.is_async else state
        self.told = {m.tool_call_id: m.content for m in self.state["messages"] if m.type == "tool"}
        questions = self.state.get("__interrupt__", ())
        self.holds = {question.id: question.value.get("id") for question in questions}
        return {question.id: question.value.get("args") for question in questions}

    def _start(self):
        self.thread = uuid4().hex
        return self.run({"messages": [("user", "Go.")]})

    def resume(self, answers):
        from langgraph.types import Command

        return self.run(Command(resume=answers))

    def take_over(self, other):
        self.calls, self.thread, self.holds = other.calls, other.thread, other.holds
        for name in ("storage", "writes", "blobs"):
            setattr(self.saver, name, copy.deepcopy(getattr(other.saver, name)))
        return self


class SendNode(ToolNode):
    """The stock node with a task for each call, where a yes must name its call."""

    def build(self, saver):
        from langgraph import graph, prebuilt, types

        def each_call(state):
            return [types.Send("tools", [call]) for call in state["messages"][-1].tool_calls]

        builder = graph.StateGraph(graph.MessagesState)
        builder.add_node("model", lambda state: {"messages": [self.message()]})
        builder.add_node("tools", prebuilt.ToolNode(self.tools, **self.node_options))
        builder.add_edge(graph.START, "model").add_conditional_edges("model", each_call)
        return builder.compile(saver)

    def resume(self, answers):
        named = {key: yes and {"approve": self.holds[key]} for key, yes in answers.items()}
        return super().resume(named)


class CreateAgent(ToolNode):
    """LangChain's agent, in which each call has a task of its own."""

    def build(self, saver):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        message = self.message

        class Model(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **keywords):
                reply = AIMessage("Ok") if messages[-1].type == "tool" else message()
                return ChatResult(generations=[ChatGeneration(message=reply)])

        return create_agent(Model(), self.tools, checkpointer=saver)


class AsyncToolNode(ToolNode):
    is_async = True


class AsyncCreateAgent(CreateAgent):
    is_async = True


class AsyncSendNode(SendNode):
    is_async = True


GRAPHS = [SendNode, AsyncSendNode, CreateAgent, AsyncCreateAgent]
"""The graphs that ask about every held call of a message."""
ALL = [OpenAIAgents, PydanticAI, *GRAPHS]
