package delayd;

import java.util.Optional;

/**
 * The answer to a schedule.
 *
 * @param task the task as it is stored
 * @param created false if the id existed and was kept, as it may also be after a retry
 * @param replaced after a replace of an id that existed: what a cancel of its old key would have answered
 */
public record ScheduleResponse(Task task, boolean created, Optional<CancelOutcome> replaced) {}
