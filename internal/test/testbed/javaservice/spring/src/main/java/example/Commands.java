package example;

import com.alibaba.csp.sentinel.command.CommandHandler;
import com.alibaba.csp.sentinel.command.CommandHandlerProvider;
import com.alibaba.csp.sentinel.command.CommandRequest;
import com.alibaba.csp.sentinel.command.CommandResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.RequestMapping;

/**
 * Stands in for Sentinel's spring-mvc transport, with the habits that its source shows: it looks a
 * command up by the whole request URI, passes the result through the JVM's default charset, and
 * prints it to the servlet's writer without naming a type or a charset.
 */
@Controller
public class Commands {
    @SuppressWarnings("rawtypes")
    private final Map<String, CommandHandler> byName = CommandHandlerProvider.getInstance().namedHandlers();

    @RequestMapping("/**")
    public void serve(HttpServletRequest in, HttpServletResponse out) throws IOException {
        CommandHandler<?> command = byName.get(in.getRequestURI().substring(1));
        if (command == null) {
            out.sendError(404);
            return;
        }
        CommandRequest asked = new CommandRequest();
        in.getParameterMap().forEach((name, values) -> asked.addParam(name, values[0]));
        CommandResponse<?> answer = command.handle(asked);
        out.setStatus(answer.isSuccess() ? 200 : 400);
        String text = answer.isSuccess() ? answer.getResult().toString() : answer.getException().getMessage();
        PrintWriter writer = out.getWriter();
        writer.print(new String(text.getBytes(StandardCharsets.UTF_8)));
        writer.flush();
    }
}
